// The Pulumi plugin `kv`, built on Pulumi's Go SDK. Its objects are JSON files in the folder that
// its setting `dir` names, and it appends each change to the file `log` there.
//
// Every resource type takes any inputs. A change to `key` replaces the object. `fault` makes a
// create stop half-way ("half"), or end the process ("crash").
package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

var everything = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, KeepResources: true}

type kv struct {
	rpc.UnimplementedResourceProviderServer
	host      *provider.HostClient
	dir       string
	parameter string
}

func main() {
	err := provider.Main("kv", func(host *provider.HostClient) (rpc.ResourceProviderServer, error) {
		return &kv{host: host}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(wire *structpb.Struct) resource.PropertyMap {
	return must(plugin.UnmarshalProperties(wire, everything))
}

func write(values resource.PropertyMap) *structpb.Struct {
	return must(plugin.MarshalProperties(values, everything))
}

func text(values resource.PropertyMap, key resource.PropertyKey) string {
	if value := values[key]; value.IsString() {
		return value.StringValue()
	}
	return ""
}

func (*kv) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "1.0.0"}, nil
}

func (*kv) Handshake(context.Context, *rpc.ProviderHandshakeRequest) (*rpc.ProviderHandshakeResponse, error) {
	return &rpc.ProviderHandshakeResponse{
		AcceptSecrets: true, AcceptResources: true, SupportsAutonamingConfiguration: true,
	}, nil
}

func (p *kv) Parameterize(_ context.Context, req *rpc.ParameterizeRequest) (*rpc.ParameterizeResponse, error) {
	p.parameter = string(req.GetValue().GetValue())
	return &rpc.ParameterizeResponse{Name: req.GetValue().GetName(), Version: req.GetValue().GetVersion()}, nil
}

func (p *kv) Configure(_ context.Context, req *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	if p.dir = text(read(req.Args), "dir"); p.dir == "" {
		return nil, rpcerror.WithDetails(rpcerror.New(codes.InvalidArgument, "not configured"),
			&rpc.ConfigureErrorMissingKeys{MissingKeys: []*rpc.ConfigureErrorMissingKeys_MissingKey{
				{Name: "kv:dir", Description: "where objects are kept"},
			}})
	}
	return &rpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, SupportsPreview: true}, nil
}

func (*kv) Check(_ context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	news := read(req.News)
	if key, given := news["key"]; given && key.IsNumber() {
		return &rpc.CheckResponse{Failures: []*rpc.CheckFailure{{Property: "key", Reason: "must be text"}}}, nil
	}
	name := text(read(req.Olds), "name")
	if name == "" {
		name = req.GetAutonaming().GetProposedName()
	}
	if name == "" {
		name = resource.URN(req.Urn).Name() + "-" + hex.EncodeToString(req.RandomSeed[:4])
	}
	news["name"] = resource.NewProperty(name)
	return &rpc.CheckResponse{Inputs: write(news)}, nil
}

func (*kv) Diff(_ context.Context, req *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	diff := read(req.OldInputs).Diff(read(req.News))
	if diff == nil {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
	}
	reply := &rpc.DiffResponse{
		Changes: rpc.DiffResponse_DIFF_SOME, HasDetailedDiff: true, DetailedDiff: map[string]*rpc.PropertyDiff{},
	}
	for _, key := range diff.ChangedKeys() {
		reply.DetailedDiff[string(key)] = &rpc.PropertyDiff{Kind: rpc.PropertyDiff_UPDATE}
	}
	if diff.Changed("key") {
		reply.DetailedDiff["key"].Kind = rpc.PropertyDiff_UPDATE_REPLACE
	}
	return reply, nil
}

func (p *kv) Create(ctx context.Context, req *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	if req.Preview {
		return &rpc.CreateResponse{Properties: req.Properties}, nil
	}
	id := text(read(req.Properties), "name")
	outputs, err := p.store(ctx, "create", req.Urn, id, read(req.Properties))
	return &rpc.CreateResponse{Id: id, Properties: outputs}, err
}

func (p *kv) Update(ctx context.Context, req *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	if req.Preview {
		return &rpc.UpdateResponse{Properties: req.News}, nil
	}
	outputs, err := p.store(ctx, "update", req.Urn, req.Id, read(req.News))
	return &rpc.UpdateResponse{Properties: outputs}, err
}

func (p *kv) store(ctx context.Context, op, urn, id string, values resource.PropertyMap) (*structpb.Struct, error) {
	values["parameter"] = resource.NewProperty(p.parameter)
	outputs := write(values)
	if err := errors.Join(
		os.WriteFile(p.file(id), must(json.Marshal(outputs)), 0o600),
		os.WriteFile(filepath.Join(p.dir, "pid"), fmt.Append(nil, os.Getpid()), 0o600),
		p.record(op, urn),
		p.host.Log(ctx, diag.Warning, resource.URN(urn), "kv has stored "+id),
	); err != nil {
		return nil, err
	}
	switch fault := text(values, "fault"); {
	case fault == "crash":
		panic("kv has lost its footing")
	case fault == "half" && op == "create":
		return nil, rpcerror.WithDetails(rpcerror.New(codes.Unknown, "not ready"),
			&rpc.ErrorResourceInitFailed{Id: id, Properties: outputs, Reasons: []string{"the disk is cold"}})
	}
	return outputs, nil
}

func (p *kv) Read(_ context.Context, req *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	content, err := os.ReadFile(p.file(req.Id))
	if errors.Is(err, fs.ErrNotExist) {
		return &rpc.ReadResponse{}, nil
	}
	reply := &rpc.ReadResponse{Id: req.Id, Properties: &structpb.Struct{}}
	return reply, errors.Join(err, json.Unmarshal(content, reply.Properties))
}

func (p *kv) Delete(_ context.Context, req *rpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, errors.Join(os.Remove(p.file(req.Id)), p.record("delete", req.Urn))
}

func (p *kv) file(id string) string {
	return filepath.Join(p.dir, id+".json")
}

func (p *kv) record(op, urn string) error {
	file, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, op, resource.URN(urn).Name())
	return errors.Join(err, file.Close())
}
