"""Self-configuring U-Nets after the rules of nnU-Net (Isensee et al. 2021)."""
