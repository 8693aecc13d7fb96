"""Start or join Ray, and run DAG learning, forests and other fits on its actors."""
