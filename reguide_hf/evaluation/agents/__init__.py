"""Offline agent suites, as UGround runs them: a planner names an action and describes its element, and we point."""
