// A Wallet Standard wallet. The test holds its key, behind `walletAddress` and `walletSign`.
{
  const wallet = {
    name: "Test Wallet",
    features: {
      "standard:connect": {
        async connect() {
          await window.walletPrompt; // a test sets this to keep the wallet waiting
          return { accounts: [{ address: await walletAddress(), chains: ["solana:localnet"] }] };
        },
      },
      "solana:signMessage": {
        signMessage: async ({ message }) => [
          { signedMessage: message, signature: new Uint8Array(await walletSign([...message])) },
        ],
      },
    },
  };
  addEventListener("wallet-standard:app-ready", ({ detail }) => detail.register(wallet));
}
