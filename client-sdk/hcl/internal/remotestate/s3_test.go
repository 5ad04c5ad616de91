package remotestate

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"resmon.invalid/hcl/internal/config/configtest"
)

// isolate keeps the machine's own AWS settings, and its metadata service, out of a test.
func isolate(t *testing.T) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func startMoto(t *testing.T) *url.URL {
	home, _ := os.UserHomeDir()
	program := filepath.Join(cmp.Or(os.Getenv("RESMON_TEST_TOOLS"), filepath.Join(home, ".cache/resmon-test")), "moto/bin/moto_server")
	if _, err := os.Stat(program); err != nil {
		configtest.NotRun(t, t.Name()+" needs moto, which `scripts/test` installs")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	listener.Close()
	address := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	server := exec.Command(program, "-H", address.Hostname(), "-p", address.Port())
	must(t, server.Start())
	t.Cleanup(func() {
		server.Process.Kill()
		server.Wait()
	})
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		request, _ := http.NewRequest("PUT", address.String()+"/states", nil)
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			response.Body.Close()
			return address
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// A recorder stands before moto, which accepts any credentials, and keeps what was sent.
type recorder struct {
	next http.Handler
	lock sync.Mutex
	sent string
}

func (r *recorder) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	dump, _ := httputil.DumpRequest(request, true)
	r.lock.Lock()
	r.sent += string(dump) + "\n"
	r.lock.Unlock()
	r.next.ServeHTTP(response, request)
}

func (r *recorder) take() (sent string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	sent, r.sent = r.sent, ""
	return sent
}

const keys = `access_key = "STATIC", secret_key = "key"`

func s3Config(address, more string) string {
	return fmt.Sprintf(`{ bucket = "states", key = "net/main.tfstate", region = "us-east-1", use_path_style = true,
		skip_metadata_api_check = true, max_retries = 0, endpoints = { s3 = %q, sts = %[1]q, iam = %[1]q }, %s }`, address, more)
}

func TestS3StatesThatTofuWrote(t *testing.T) {
	configtest.NeedTofu(t)
	isolate(t)
	moto := startMoto(t)
	backend := strings.NewReplacer("{ bucket", "bucket", ", ", "\n", ",\n", "\n").Replace(strings.TrimSuffix(s3Config(moto.String(), keys), "}"))
	folder := configtest.Folder(t, producer+"terraform {\n backend \"s3\" {\n"+backend+`
skip_credentials_validation = true
skip_requesting_account_id  = true
}
}
-- credentials
[team]
aws_access_key_id = PROFILE
aws_secret_access_key = key`)
	runTofu(t, folder, "init", "apply -auto-approve", "workspace new blue", "apply -auto-approve")

	requests := &recorder{next: httputil.NewSingleHostReverseProxy(moto)}
	front := httptest.NewServer(requests)
	defer front.Close()
	const role = `role_arn = "arn:aws:iam::111122223333:role/reader"`
	for more, wants := range map[string][]string{
		keys + `, token = "session", encrypt = true, use_lockfile = true`: {"Credential=STATIC/", "X-Amz-Security-Token: session"},
		`profile = "team", shared_credentials_files = ["credentials"]`:    {"Credential=PROFILE/"},
		keys + `, assume_role = { ` + role + `, external_id = "outer", duration = "20m", tags = { team = "net" } }`: {
			"Credential=STATIC/", "ExternalId=outer", "DurationSeconds=1200", "Value=net", "Credential=ASIA"},
		keys + `, ` + role + `, session_name = "older", assume_role_duration_seconds = 1000`: {
			"RoleSessionName=older", "DurationSeconds=1000", "Credential=ASIA"},
		`assume_role_with_web_identity = { ` + role + `, web_identity_token = "oidc" }`: {"WebIdentityToken=oidc", "Credential=ASIA"},
		keys + `, allowed_account_ids = ["123456789012"]`:                               {"GetCallerIdentity"},
		keys + `, sse_customer_key = "` + strings.Repeat("A", 43) + `="`: {
			"Customer-Algorithm: AES256", "Customer-Key: AAAA", "Customer-Key-Md5: cLyPS3KoaSFGi/joRB3OUQ=="},
	} {
		wantProduced(t, "s3", "", s3Config(front.URL, more), folder)
		sent := requests.take()
		for _, want := range wants {
			if !strings.Contains(sent, want) {
				t.Errorf("%s: %q was not sent:\n%s", more, want, sent)
			}
		}
	}
	wantProduced(t, "s3", "blue", s3Config(front.URL, keys), folder)

	secure := httptest.NewTLSServer(requests)
	defer secure.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	must(t, os.WriteFile(filepath.Join(folder, "ca.pem"), certificate, 0o644))
	wantError(t, "s3", "", s3Config(secure.URL, keys), folder, "certificate")
	wantProduced(t, "s3", "", s3Config(secure.URL, keys+`, custom_ca_bundle = "ca.pem"`), folder)
	wantProduced(t, "s3", "", s3Config(secure.URL, keys+`, insecure = true`), folder)

	wantError(t, "s3", "blue", s3Config(front.URL, keys+`, workspace_key_prefix = "w"`), folder, "no state at s3://states/w/blue/net/main.tfstate")
	wantError(t, "s3", "blue", s3Config(front.URL, keys+`, workspace_key_prefix = ""`), folder, "no state at s3://states/blue/net/main.tfstate")
	for more, want := range map[string]string{
		keys + `, bucket = "absent"`:                        "the bucket does not exist",
		keys + `, key = secret`:                             "no state at s3://states/(sensitive)",
		keys + `, key = null`:                               "needs a bucket and a key",
		keys + `, region = null`:                            "needs a region",
		keys + `, buket = "a"`:                              `no setting "buket"`,
		keys + `, sse_customer_key = "hunter2"`:             "32 bytes in Base64",
		keys + `, assume_role = {}`:                         "assume_role: role_arn is required",
		keys + `, assume_role = { arn = "a" }`:              `assume_role has no setting "arn"`,
		keys + `, allowed_account_ids = ["1"]`:              "not in allowed_account_ids",
		keys + `, forbidden_account_ids = ["123456789012"]`: "is in forbidden_account_ids",
		`access_key = "a"`:                                  "must be set together",
		`profile = "absent"`:                                "absent",
		``:                                                  "no AWS credentials",
	} {
		wantError(t, "s3", "", s3Config(front.URL, more), folder, want)
	}

	t.Setenv("AWS_ACCESS_KEY_ID", "VARIABLE")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "key")
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ENDPOINT_URL", front.URL)
	wantProduced(t, "s3", "", s3Config(front.URL, `region = null, endpoints = null`), folder)
	if sent := requests.take(); !strings.Contains(sent, "Credential=VARIABLE/") {
		t.Errorf("the variables' key was not used:\n%s", sent)
	}
}

func TestARefusalOrACutIsNotTakenForAMissingState(t *testing.T) {
	isolate(t)
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/states/denied":
			response.WriteHeader(http.StatusForbidden)
			io.WriteString(response, "<Error><Code>AccessDenied</Code></Error>")
		case "/states/cut":
			response.Header().Set("Content-Length", "1000")
			io.WriteString(response, `{"version": 4}`)
		default:
			cancel()
			<-request.Context().Done()
		}
	}))
	defer server.Close()
	wantError(t, "s3", "", s3Config(server.URL, keys+`, key = "denied"`), "", "AccessDenied")
	wantError(t, "s3", "", s3Config(server.URL, keys+`, key = "cut"`), "", "cannot be read: unexpected EOF")
	if _, err := Read(ctx, "s3", "", value(t, s3Config(server.URL, keys)), ""); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
