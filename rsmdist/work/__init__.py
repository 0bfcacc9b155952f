"""What each stage computes. It knows nothing of Ray."""
