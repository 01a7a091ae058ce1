"""Code generators and device drivers."""
