"""Reads videos: their cues, and the frames that could show them. The libraries for that are the extra `video`."""
