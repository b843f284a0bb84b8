"""The temporary tables in which an audit or a restore keeps whatever grows with the deployment."""
