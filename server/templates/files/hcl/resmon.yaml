runtime: hcl
