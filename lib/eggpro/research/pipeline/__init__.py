"""What the stages of `dvc.yaml` share: profiles, and the cache from which an interrupted stage resumes."""
