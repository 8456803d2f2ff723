"""What every long-running process needs: health, logs, retry policy."""
