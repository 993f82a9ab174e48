"""Other runtimes, timed on the same work. Run them from the top of the checkout, as `python3 -m benches.peers.NAME`."""
