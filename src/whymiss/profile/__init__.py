"""The profile: a versioned directory of Parquet tables, and SQL over it."""
