"""The pretrained detectors of transformers and torchvision, behind one interface."""
