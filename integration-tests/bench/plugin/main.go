// The Pulumi plugin `bench`. It keeps nothing, and gives a resource's inputs back as its outputs.
//
// It is built in the module of pulumi-interop/provider, so that Pulumi's SDK is pinned only once.
package main

import (
	"context"
	"log"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

type bench struct {
	rpc.UnimplementedResourceProviderServer
}

func main() {
	err := provider.Main("bench", func(*provider.HostClient) (rpc.ResourceProviderServer, error) {
		return &bench{}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func (*bench) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "1.0.0"}, nil
}

func (*bench) Configure(context.Context, *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{SupportsPreview: true}, nil
}

func (*bench) Check(_ context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return &rpc.CheckResponse{Inputs: req.News}, nil
}

func (*bench) Diff(_ context.Context, req *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	if proto.Equal(req.Olds, req.News) {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
	}
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME}, nil
}

func (*bench) Create(_ context.Context, req *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	if req.Preview {
		return &rpc.CreateResponse{Properties: req.Properties}, nil
	}
	id := resource.URN(req.Urn).Name()
	return &rpc.CreateResponse{Id: id, Properties: req.Properties}, nil
}

func (*bench) Delete(context.Context, *rpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}
