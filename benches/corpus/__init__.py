"""What accuracy.py needs: the corpus's `sets`, its `scoring`, the `peer`, and the limits that the checks apply."""
