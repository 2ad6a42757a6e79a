"""From a CT to checked anatomy."""
