"""The built-in curator's analysis of a lesson's text. All functions here are pure."""
