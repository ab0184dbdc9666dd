package nacosapi

import (
	"context"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/troupe/troupe/internal/httpapi"
)

const (
	maxCallsPerConnection = 256
	maxHeaderBytes        = 64 << 10
	// gRPC's clients ping no more often than every 10 s, and Nacos' every 60 s or less often.
	minClientPing = 5 * time.Second
)

func (a *api) grpcServer() *grpc.Server {
	transport := insecure.NewCredentials()
	if a.secured() {
		transport = credentials.NewTLS(a.node.Credentials().ServerTLS())
	}
	server := grpc.NewServer(
		grpc.Creds(transport),
		grpc.ForceServerCodec(payloadCodec{}),
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(a.limits.ping),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: a.limits.ping, Timeout: a.limits.ping, MaxConnectionIdle: a.limits.idle}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minClientPing, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Request", Methods: []grpc.MethodDesc{{MethodName: "request", Handler: serveRequest}}}, nil)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "BiRequestStream", Streams: []grpc.StreamDesc{
		{StreamName: "requestBiStream", Handler: serveStream, ServerStreams: true, ClientStreams: true},
	}}, nil)
	return server
}

// connectionOf goes by the socket, which is all that ties a client's requests to its stream.
func connectionOf(call context.Context) (*connection, error) {
	s := socketOf(call)
	if s.connection == nil {
		return nil, status.Error(codes.ResourceExhausted, context.Cause(s.welcome).Error())
	}
	return s.connection, nil
}

func serveStream(_ any, stream grpc.ServerStream) error {
	c, err := connectionOf(stream.Context())
	if err != nil {
		return err
	}
	return status.Error(codes.Unavailable, c.serve(stream).Error())
}

func serveRequest(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // The order is gRPC's.
	c, err := connectionOf(ctx)
	if err != nil {
		return nil, err
	}
	var request payload
	if err := decode(&request); err != nil {
		return nil, err
	}
	if request.token == "" {
		request.token = httpapi.Token(&http.Request{Header: http.Header{"Authorization": metadata.ValueFromIncomingContext(ctx, "authorization")}})
	}
	return new(c.answer(ctx, request)), nil
}
