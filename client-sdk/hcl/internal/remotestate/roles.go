package remotestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/zclconf/go-cty/cty"
)

var roleSettings = schema{
	"role_arn": cty.String, "session_name": cty.String, "duration": cty.String,
	"policy": cty.String, "policy_arns": stringSet,
	"external_id": cty.String, "source_identity": cty.String, "tags": stringMap, "transitive_tag_keys": stringSet,
}

var webIdentitySettings = schema{
	"role_arn": cty.String, "session_name": cty.String, "duration": cty.String,
	"policy": cty.String, "policy_arns": stringSet,
	"web_identity_token": cty.String, "web_identity_token_file": cty.String,
}

// assumeRoles replaces the credentials with those of a web identity, and then of a role.
// tokenService makes a client with the credentials so far.
func assumeRoles(shared *aws.Config, given settings, folder string, tokenService func() *sts.Client) error {
	identity, err := webIdentitySettings.read("assume_role_with_web_identity", given["assume_role_with_web_identity"])
	if err != nil {
		return err
	}
	if identity != nil {
		provider, err := webIdentityProvider(identity, folder, tokenService())
		if err != nil {
			return fmt.Errorf("assume_role_with_web_identity: %w", err)
		}
		shared.Credentials = aws.NewCredentialsCache(provider)
	}

	role, err := roleSettings.read("assume_role", given["assume_role"])
	if err != nil {
		return err
	}
	if role == nil && given.text("role_arn") != "" {
		role = olderRoleSettings(given)
	}
	if role != nil {
		provider, err := roleProvider(role, tokenService())
		if err != nil {
			return fmt.Errorf("assume_role: %w", err)
		}
		shared.Credentials = aws.NewCredentialsCache(provider)
	}
	return nil
}

func olderRoleSettings(given settings) settings {
	role := settings{}
	for name := range roleSettings {
		for _, older := range []string{name, "assume_role_" + name} {
			if value, ok := given[older]; ok {
				role[name] = value
			}
		}
	}
	if seconds, ok := given["assume_role_duration_seconds"]; ok {
		count, _ := seconds.AsBigFloat().Int64()
		role["duration"] = cty.StringVal(fmt.Sprintf("%ds", count))
	}
	return role
}

func roleProvider(role settings, client *sts.Client) (aws.CredentialsProvider, error) {
	if role.text("role_arn") == "" {
		return nil, errors.New("role_arn is required")
	}
	duration, err := sessionDuration(role)
	if err != nil {
		return nil, err
	}
	return stscreds.NewAssumeRoleProvider(client, role.text("role_arn"), func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = role.text("session_name"), duration
		o.Policy, o.PolicyARNs = role.optional("policy"), policies(role)
		o.ExternalID, o.SourceIdentity = role.optional("external_id"), role.optional("source_identity")
		o.TransitiveTagKeys = role.texts("transitive_tag_keys")
		if tags, ok := role["tags"]; ok {
			for key, value := range tags.Elements() {
				if !value.IsNull() {
					o.Tags = append(o.Tags, types.Tag{Key: new(key.AsString()), Value: new(value.AsString())})
				}
			}
		}
	}), nil
}

type givenToken string

func (t givenToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func webIdentityProvider(identity settings, folder string, client *sts.Client) (aws.CredentialsProvider, error) {
	role := cmp.Or(identity.text("role_arn"), os.Getenv("AWS_ROLE_ARN"))
	token, file := identity.text("web_identity_token"), identity.text("web_identity_token_file")
	if token == "" && file == "" {
		token, file = os.Getenv("AWS_WEB_IDENTITY_TOKEN"), os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")
	}
	if role == "" || token == "" && file == "" {
		return nil, errors.New("role_arn is required, and web_identity_token or web_identity_token_file")
	}
	var source stscreds.IdentityTokenRetriever = givenToken(token)
	if token == "" {
		source = stscreds.IdentityTokenFile(userPath(folder, file))
	}
	duration, err := sessionDuration(identity)
	if err != nil {
		return nil, err
	}
	return stscreds.NewWebIdentityRoleProvider(client, role, source, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = cmp.Or(identity.text("session_name"), os.Getenv("AWS_ROLE_SESSION_NAME"))
		o.Duration, o.Policy, o.PolicyARNs = duration, identity.optional("policy"), policies(identity)
	}), nil
}

func sessionDuration(role settings) (time.Duration, error) {
	duration, err := time.ParseDuration(cmp.Or(role.text("duration"), "0"))
	if err != nil {
		return 0, errors.New("duration must be written like 15m or 1h30m")
	}
	return duration, nil
}

func policies(role settings) []types.PolicyDescriptorType {
	var policies []types.PolicyDescriptorType
	for _, arn := range role.texts("policy_arns") {
		policies = append(policies, types.PolicyDescriptorType{Arn: &arn})
	}
	return policies
}

func checkAccount(ctx context.Context, given settings, client *sts.Client) error {
	allowed, forbidden := given.texts("allowed_account_ids"), given.texts("forbidden_account_ids")
	if len(allowed) == 0 && len(forbidden) == 0 {
		return nil
	}
	caller, err := client.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return fmt.Errorf("the account could not be checked against the allowed and forbidden ones: %w", err)
	}
	account := aws.ToString(caller.Account)
	if slices.Contains(forbidden, account) {
		return fmt.Errorf("the credentials are for the account %s, which is in forbidden_account_ids", account)
	}
	if len(allowed) > 0 && !slices.Contains(allowed, account) {
		return fmt.Errorf("the credentials are for the account %s, which is not in allowed_account_ids", account)
	}
	return nil
}
