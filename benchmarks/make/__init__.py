"""The makers of the inputs. None of them uses tfproto."""
