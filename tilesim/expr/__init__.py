"""Matrix expressions, lowered to fused kernels."""
