package remotestate

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/zclconf/go-cty/cty"
)

var (
	stringSet = cty.Set(cty.String)
	stringMap = cty.Map(cty.String)
	// A group is checked against a schema of its own.
	group = cty.DynamicPseudoType
)

var s3Settings = schema{
	"bucket": cty.String, "key": cty.String, "workspace_key_prefix": cty.String,
	"sse_customer_key": cty.String, "skip_s3_checksum": cty.Bool,

	"region": cty.String, "sts_region": cty.String,
	"endpoints": group, "endpoint": cty.String, "sts_endpoint": cty.String,
	"use_path_style": cty.Bool, "force_path_style": cty.Bool,
	"use_dualstack_endpoint": cty.Bool, "use_fips_endpoint": cty.Bool,
	"max_retries": cty.Number, "retry_mode": cty.String,
	"custom_ca_bundle": cty.String, "insecure": cty.Bool,
	"http_proxy": cty.String, "https_proxy": cty.String, "no_proxy": cty.String,

	"access_key": cty.String, "secret_key": cty.String, "token": cty.String, "profile": cty.String,
	"shared_credentials_file": cty.String, "shared_credentials_files": cty.List(cty.String),
	"shared_config_files": cty.List(cty.String), "skip_metadata_api_check": cty.Bool,
	"ec2_metadata_service_endpoint": cty.String, "ec2_metadata_service_endpoint_mode": cty.String,
	"allowed_account_ids": stringSet, "forbidden_account_ids": stringSet,
	"assume_role": group, "assume_role_with_web_identity": group,

	// The older form of assume_role.
	"role_arn": cty.String, "session_name": cty.String, "external_id": cty.String,
	"assume_role_duration_seconds": cty.Number, "assume_role_policy": cty.String,
	"assume_role_policy_arns": stringSet, "assume_role_tags": stringMap,
	"assume_role_transitive_tag_keys": stringSet,

	// These are for writing and locking, or skip checks that are never made here.
	"acl": cty.String, "encrypt": cty.Bool, "kms_key_id": cty.String, "state_tags": stringMap,
	"use_lockfile": cty.Bool, "lock_tags": stringMap,
	"dynamodb_table": cty.String, "dynamodb_endpoint": cty.String, "iam_endpoint": cty.String,
	"skip_credentials_validation": cty.Bool, "skip_region_validation": cty.Bool,
	"skip_requesting_account_id": cty.Bool,
}

var endpointSettings = schema{
	"s3": cty.String, "sts": cty.String, "sso": cty.String, "iam": cty.String, "dynamodb": cty.String,
}

func readS3(ctx context.Context, workspace string, config cty.Value, folder string) (map[string]cty.Value, error) {
	settings, err := s3Settings.read("the s3 backend", config)
	if err != nil {
		return nil, err
	}
	request, err := stateRequest(settings, workspace)
	if err != nil {
		return nil, err
	}
	place := "s3://" + *request.Bucket + "/" + *request.Key
	client, err := connect(ctx, settings, folder)
	if err != nil {
		return nil, fmt.Errorf("the state at %s cannot be read: %w", place, err)
	}
	object, err := client.GetObject(ctx, request)
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch refusal.ErrorCode() {
		case "NoSuchKey":
			return nil, missing(place)
		case "NoSuchBucket":
			return nil, fmt.Errorf("there is no state at %s, because the bucket does not exist", place)
		case "PermanentRedirect":
			return nil, fmt.Errorf("the bucket of %s is in another region; set region to the bucket's", place)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the state at %s cannot be read: %w", place, err)
	}
	defer object.Body.Close()
	return decodeOutputs(object.Body, place)
}

func stateRequest(settings settings, workspace string) (*s3.GetObjectInput, error) {
	bucket, key := settings.text("bucket"), settings.text("key")
	if bucket == "" || key == "" {
		return nil, errors.New("the s3 backend needs a bucket and a key")
	}
	if workspace != defaultWorkspace {
		prefix := "env:"
		if given, ok := settings["workspace_key_prefix"]; ok {
			prefix = given.AsString()
		}
		key = path.Join(prefix, workspace, key)
	}
	request := &s3.GetObjectInput{Bucket: &bucket, Key: &key}

	if encoded := cmp.Or(settings.text("sse_customer_key"), os.Getenv("AWS_SSE_CUSTOMER_KEY")); encoded != "" {
		customerKey, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(customerKey) != 32 {
			return nil, errors.New("sse_customer_key, or AWS_SSE_CUSTOMER_KEY, must be 32 bytes in Base64")
		}
		digest := md5.Sum(customerKey)
		request.SSECustomerAlgorithm = aws.String("AES256")
		request.SSECustomerKey = aws.String(base64.StdEncoding.EncodeToString(customerKey))
		request.SSECustomerKeyMD5 = aws.String(base64.StdEncoding.EncodeToString(digest[:]))
	}
	return request, nil
}
