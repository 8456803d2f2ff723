"""Answers for operators: explain, doctor, report."""
