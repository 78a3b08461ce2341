"""What every learner is built on."""
