"""A picture's record, the decoder, and the workspace's store."""
