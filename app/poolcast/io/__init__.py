"""Readers and writers. They work nothing out."""
