// Classes whose code is built without RTTI.
struct Plain {
  virtual ~Plain();
  virtual int number();
};

Plain *make_plain();
