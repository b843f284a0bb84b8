"""Who is calling: API keys, tenants, sign-in tokens, wallets, OpenID Connect and rate limits."""
