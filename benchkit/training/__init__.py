"""The one trainer, and the sampling, augmentation, losses and inference that methods share."""

TRAINER_VERSION = 1  # goes up whenever shared training or inference code changes a result
