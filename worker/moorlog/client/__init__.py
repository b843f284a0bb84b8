"""What a reader needs, none of which trusts the operator."""
