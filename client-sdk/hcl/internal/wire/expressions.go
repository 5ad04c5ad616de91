package wire

import pb "resmon.invalid/sdk/gen/resmonv1"

func Text(text string) *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_StringValue{StringValue: text}}
}

func List(items ...*pb.Expression) *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_List{List: &pb.ExpressionList{Items: items}}}
}

func Map(entries map[string]*pb.Expression) *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_Map{Map: &pb.ExpressionMap{Entries: entries}}}
}

func secret(inner *pb.Expression) *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_Secret{Secret: inner}}
}

func null() *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_NullValue{NullValue: &pb.Null{}}}
}

func unknown() *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_Unknown{Unknown: &pb.Unknown{}}}
}
