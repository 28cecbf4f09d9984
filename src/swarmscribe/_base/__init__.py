"""What every part needs: text, files, git, locks and errors. Nothing here knows of skills."""
