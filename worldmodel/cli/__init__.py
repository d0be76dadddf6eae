"""The worldmodel command."""
