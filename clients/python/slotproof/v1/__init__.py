"""Messages and stubs generated from proto/slotproof/v1 by scripts/generate-stubs."""
