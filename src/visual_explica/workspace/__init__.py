"""The folder of a build, with its settings, its store and its status."""
