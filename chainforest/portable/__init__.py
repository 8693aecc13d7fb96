"""What scikit-learn fits for our methods, kept as plain arrays that outlive its versions.

`rbcc` and `stacking` both build on this, so it imports nothing else of the project.
"""
