"""U-Net, and the variants of MAS-UNet (Hong et al. 2023)."""
