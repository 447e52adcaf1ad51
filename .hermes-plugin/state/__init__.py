"""Conversation state and its storage."""
