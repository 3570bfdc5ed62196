"""Where episodes are kept. It is their only state, so any process on a store serves any turn."""
