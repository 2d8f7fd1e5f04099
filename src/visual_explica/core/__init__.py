"""What every stage shares: records, reasons, settings, the workspace and the image decoder."""
