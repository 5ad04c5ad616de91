// Package modules finds and fetches the modules that are not in the project's own folders. It keeps
// them where tofu and terraform do, so that each tool can use what another has installed.
package modules

import (
	"fmt"

	"resmon.invalid/hcl/internal/address"
)

// Installed gives a config.Locator that fetches nothing. The folders that it answers with are
// relative to the root, unless TF_DATA_DIR is absolute.
func Installed(root string) (func(path address.Module, source, versionConstraint, parentFolder string) (string, error), error) {
	installed := emptyManifest(root)
	if err := installed.read(); err != nil {
		return nil, fmt.Errorf("%w. Run `resmon install`", err)
	}
	return func(path address.Module, source, versionConstraint, _ string) (string, error) {
		wanted, err := parseRequest(path, source, versionConstraint)
		if err != nil {
			return "", err
		}
		folder, err := installed.find(wanted)
		if err != nil {
			return "", fmt.Errorf("%w. Run `resmon install`", err)
		}
		return folder, nil
	}, nil
}
