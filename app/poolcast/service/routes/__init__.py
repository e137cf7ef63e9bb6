"""The routes. Each only translates: the engine decides."""
