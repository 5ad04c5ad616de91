package remotestate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/net/http/httpproxy"
)

// A server that accepts the connection and then says nothing must not hold up the run for ever.
const silenceAllowed = time.Minute

// connect makes a client from the backend's settings, and from AWS's usual variables and files.
func connect(ctx context.Context, settings settings, folder string) (*s3.Client, error) {
	endpoints, err := endpointSettings.read("endpoints", settings["endpoints"])
	if err != nil {
		return nil, err
	}
	options, err := loadOptions(settings, folder)
	if err != nil {
		return nil, err
	}
	shared, err := config.LoadDefaultConfig(ctx, func(target *config.LoadOptions) error {
		*target = options
		return nil
	})
	if err != nil {
		return nil, err
	}
	if shared.Region == "" {
		return nil, errors.New("the s3 backend needs a region; set it in the config, or in AWS_REGION")
	}

	tokenService := func() *sts.Client {
		return sts.NewFromConfig(shared, func(o *sts.Options) {
			o.Region = cmp.Or(settings.text("sts_region"), o.Region)
			o.BaseEndpoint = cmp.Or(
				endpoint(endpoints.text("sts"), settings.text("sts_endpoint"), os.Getenv("AWS_STS_ENDPOINT")), o.BaseEndpoint)
		})
	}
	if err := assumeRoles(&shared, settings, folder, tokenService); err != nil {
		return nil, err
	}
	if _, err := shared.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("no AWS credentials could be had; check access_key, profile, assume_role and the AWS_* variables (%w)", err)
	}
	if err := checkAccount(ctx, settings, tokenService()); err != nil {
		return nil, err
	}
	return s3.NewFromConfig(shared, func(o *s3.Options) {
		o.UsePathStyle = settings.isTrue("use_path_style") || settings.isTrue("force_path_style")
		o.BaseEndpoint = cmp.Or(
			endpoint(endpoints.text("s3"), settings.text("endpoint"), os.Getenv("AWS_S3_ENDPOINT")), o.BaseEndpoint)
	}), nil
}

// endpoint returns the first address that is set, or nil.
func endpoint(addresses ...string) *string {
	address := cmp.Or(addresses...)
	if address == "" {
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	return &address
}

func loadOptions(settings settings, folder string) (options config.LoadOptions, err error) {
	options = config.LoadOptions{
		Region:              settings.text("region"),
		SharedConfigProfile: settings.text("profile"),
		EC2IMDSEndpoint:     settings.text("ec2_metadata_service_endpoint"),
		HTTPClient:          httpClient(settings),
		Logger:              logging.Nop{},
	}
	if settings.isTrue("skip_metadata_api_check") {
		options.EC2IMDSClientEnableState = imds.ClientDisabled
	}
	if settings.isTrue("use_dualstack_endpoint") {
		options.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if settings.isTrue("use_fips_endpoint") {
		options.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	if settings.isTrue("skip_s3_checksum") {
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}
	switch strings.ToLower(settings.text("ec2_metadata_service_endpoint_mode")) {
	case "":
	case "ipv4":
		options.EC2IMDSEndpointMode = imds.EndpointModeStateIPv4
	case "ipv6":
		options.EC2IMDSEndpointMode = imds.EndpointModeStateIPv6
	default:
		return options, errors.New("ec2_metadata_service_endpoint_mode must be IPv4 or IPv6")
	}
	if retries, ok := settings["max_retries"]; ok {
		count, _ := retries.AsBigFloat().Int64()
		options.RetryMaxAttempts = int(min(max(count, 0), 100)) + 1
	}
	if mode := settings.text("retry_mode"); mode != "" {
		if options.RetryMode, err = aws.ParseRetryMode(mode); err != nil {
			return options, errors.New("retry_mode must be standard or adaptive")
		}
	}

	id, secret := settings.text("access_key"), settings.text("secret_key")
	if (id == "") != (secret == "") {
		return options, errors.New("access_key and secret_key must be set together")
	}
	if id != "" {
		options.Credentials = credentials.NewStaticCredentialsProvider(id, secret, settings.text("token"))
	}
	for _, path := range settings.texts("shared_config_files") {
		options.SharedConfigFiles = append(options.SharedConfigFiles, userPath(folder, path))
	}
	for _, path := range append(settings.texts("shared_credentials_files"), settings.text("shared_credentials_file")) {
		if path != "" {
			options.SharedCredentialsFiles = append(options.SharedCredentialsFiles, userPath(folder, path))
		}
	}
	if path := settings.text("custom_ca_bundle"); path != "" {
		bundle, err := os.ReadFile(userPath(folder, path))
		if err != nil {
			return options, fmt.Errorf("custom_ca_bundle: %w", err)
		}
		options.CustomCABundle = bytes.NewReader(bundle)
	}
	return options, nil
}

// userPath finds a file that may be named as ~/.aws/config or $HOME/.aws/config.
func userPath(folder, path string) string {
	path = os.ExpandEnv(path)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return inFolder(folder, path)
}

func httpClient(settings settings) *awshttp.BuildableClient {
	proxies := httpproxy.FromEnvironment()
	proxies.HTTPProxy = cmp.Or(settings.text("http_proxy"), proxies.HTTPProxy)
	proxies.HTTPSProxy = cmp.Or(settings.text("https_proxy"), proxies.HTTPSProxy)
	proxies.NoProxy = cmp.Or(settings.text("no_proxy"), proxies.NoProxy)
	proxyFor := proxies.ProxyFunc()
	return awshttp.NewBuildableClient().WithReadTimeout(silenceAllowed).WithTransportOptions(func(transport *http.Transport) {
		transport.Proxy = func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) }
		if settings.isTrue("insecure") {
			transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
		}
	})
}
