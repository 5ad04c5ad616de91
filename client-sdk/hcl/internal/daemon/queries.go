package daemon

import (
	"io"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Schemas asks what a provider offers. Any goroutine may call it.
func (p *Pass) Schemas(request *pb.GetSchemasRequest) (*pb.GetSchemasResponse, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	request.Workspace = &pb.Workspace{Directory: folder, Environment: map[string]string{}}
	for _, variable := range os.Environ() {
		// The protocol carries only text.
		if name, value, _ := strings.Cut(variable, "="); strings.ToValidUTF8(variable, "") == variable {
			request.Workspace.Environment[name] = value
		}
	}
	response, err := pb.NewSchemasClient(p.connection).GetSchemas(p.Context, request)
	if err != nil {
		return nil, plain(err)
	}
	return response, nil
}

// Entries lists what the stack's state holds. Any goroutine may call it.
func (p *Pass) Entries() ([]*pb.EntryInfo, error) {
	stream, err := pb.NewStacksClient(p.connection).ListEntries(p.Context, &pb.ListEntriesRequest{Stack: p.Start.Stack})
	var entries []*pb.EntryInfo
	for err == nil {
		var page *pb.ListEntriesResponse
		page, err = stream.Recv()
		entries = append(entries, page.GetEntries()...)
	}
	// A stack is previewed before it is made.
	if err != io.EOF && status.Code(err) != codes.NotFound {
		return nil, plain(err)
	}
	return entries, nil
}
