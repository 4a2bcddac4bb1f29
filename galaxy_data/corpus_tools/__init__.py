"""Operations on a finished corpus: inspect, verify, export and report."""
