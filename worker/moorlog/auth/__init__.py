"""Who is calling: API keys, sign-in tokens, wallets and OpenID Connect."""
