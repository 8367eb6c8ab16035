"""Results as people read them. Nothing here imports JAX."""
