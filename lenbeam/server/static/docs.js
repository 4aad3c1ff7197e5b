// With no validator, it calls no other host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#routes", validatorUrl: null });
