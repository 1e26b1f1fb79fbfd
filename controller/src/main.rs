mod terminal;
mod transport;
fn main(){}
