"""Agreement of two structures, in shape and in dose."""
