"""`--train full`: fine-tuning the whole detector each round, as the papers do."""
