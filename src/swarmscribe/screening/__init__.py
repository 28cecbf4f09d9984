"""Deciding which lessons must wait for a person, by what they tell an agent to do."""
