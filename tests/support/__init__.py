"""What tests share: tiny models, stand-ins and checks. No test module imports another."""
