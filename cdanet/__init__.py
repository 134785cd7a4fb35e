"""CDA-Net (Lu et al. 2020): a detector, sequence correlation, and RAU-Net on the region found."""
