"""The model bundle, where bundles are found, and the runtime that executes one."""
