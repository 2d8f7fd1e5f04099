"""What `serve` does between builds: it pulls answers, and notices when a build is due."""
