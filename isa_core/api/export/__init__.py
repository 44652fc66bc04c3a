"""Everything that writes output: data sets, videos, models, the report and a round's zip."""
